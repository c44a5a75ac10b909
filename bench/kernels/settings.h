// What the comparison with Bambu sets from the command line. A kernel's size is otherwise its
// argument `n`.

#ifndef SIZE
#define SIZE n
#endif
