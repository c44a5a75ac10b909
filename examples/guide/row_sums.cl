// The sum of each row of a matrix that is stored by columns, on top of a common start. With
// -DITEMS, each row is a work-item. At most INTERLEAVING rows share the inner loop.

#ifndef INTERLEAVING
#define INTERLEAVING 127
#endif

__kernel void row_sums(__global const float *restrict a, __global float *restrict out,
                       int rows, int columns)
{
    float start = a[0];
#ifdef ITEMS
    int row = get_global_id(0);
#else
    for (int row = 0; row < rows; row++)
#endif
    {
        float sum = start;
        #pragma max_interleaving INTERLEAVING
        for (int i = 0; i < columns; i++)
            sum += a[i * rows + row];
        out[row] = sum;
    }
}
