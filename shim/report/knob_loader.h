/* Reads the knobs from the environment, and logs what is wrong with them. */
#pragma once

/* Fills `knobs` and starts the log. A bad name or value costs one warning, and the default stays.
 */
void knobs_load(void);
