/* A library that imports the function IMPORT, and never calls it. */
void IMPORT(void);

void (*const imported)(void) = IMPORT;
