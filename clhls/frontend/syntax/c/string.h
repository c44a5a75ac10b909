// memcpy, memmove and memset are built in.
#include <stddef.h>

static inline int memcmp(const void *first, const void *second, size_t count)
{
    const unsigned char *a = first, *b = second;
    for (size_t i = 0; i < count; i++)
        if (a[i] != b[i])
            return a[i] - b[i];
    return 0;
}

static inline int strcmp(const char *a, const char *b)
{
    for (size_t i = 0;; i++) {
        unsigned char x = a[i], y = b[i];
        if (x != y || !x)
            return x - y;
    }
}

static inline size_t strlen(const char *text)
{
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}
