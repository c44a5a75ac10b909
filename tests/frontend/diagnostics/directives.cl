#defien A 1
#define
#define JOIN(a, a) a
#define TEXT(a) #b
#if 1 +
#elif 1 / 0
#elif 1.5
#else
#else
#endif
#endif
#line x
#error no board is chosen
