/* What the broker tells a worker unasked. */
#pragma once

/* For the worker's `notification` source. Its end quits the loop. */
void notification_take(void *context);
