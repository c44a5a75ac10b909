typedef unsigned size_t;
typedef int ptrdiff_t;
#define NULL ((void *)0)
