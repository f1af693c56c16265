/* Reads the knobs from the environment, and logs what is wrong with them. */
#pragma once

/* Fills `knobs` and starts the log. A bad name or value gives a warning, and is ignored. */
void knobs_load(void);
