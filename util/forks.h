/* Makes fork() wait for short sections whose locks a child must not inherit, such as that of
 * dl_iterate_phdr(), which glibc does not reset and dlopen() needs. Sections may nest. */
#pragma once

void forks_block(void);
void forks_allow(void);
