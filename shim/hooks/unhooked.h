/* Roads to the driver that go round us. Work sent by one of them would overtake held work, so when
 * one appears nothing more is held. */
#pragma once

/* The path of another library that hooks the driver or dlsym, or NULL. */
const char *unhooked_find_other_hook(void);

/* Looks at what has been loaded since the last look, and stops holding if need be. */
void unhooked_check(void);

/* Reports a road found elsewhere, at any time. `why` is never freed. */
void unhooked_report(const char *why);
