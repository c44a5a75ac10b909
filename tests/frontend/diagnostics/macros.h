#define SCALE(v) ((v) * factor)
#define TWICE(v) SCALE(SCALE(v))
int broken(void) { return nothing; }
