/* Builds the conditions with which the daemon drops the hits that cannot matter to an experiment.
 */
#pragma once

#include "client/lib/why/slice/lead.h"

/* Holds when a write leaves the word with its wanted value. */
void condition_for_word(const struct word *word, struct condition *condition);
/* Holds in the site's own frame and, if it is a plain load, only when that loads the wanted value.
 * It may be empty. */
void condition_for_site(const struct subject *subject, const struct site *site,
                        struct condition *condition);
