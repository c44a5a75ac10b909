int counter;
__constant int unset;
__constant int later = get_global_id(0);
struct bits { int low : 4; };
union either { int *pointer; int number; };
struct holder { __global int *data; };
int (*callback)(int);
int sum(int n, ...);
void scratch(void) { __local int tile[4]; }

__kernel int returns(int *anywhere, struct holder h) { return 1; }

__kernel void variables(void)
{
    __local int start = 1;
    __global int lasting;
    static int calls;
    int huge[1 << 30], none[0];
    struct unknown thing;
    __global restrict int *misplaced;
    _Static_assert(sizeof(size_t) == 8, "needs 64 bits");
}
