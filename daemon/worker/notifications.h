/* What the broker tells a worker unasked. */
#pragma once

/* For the worker's `news` source. Its end quits the loop. */
void news_take(void *context);
