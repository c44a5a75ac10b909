// A matrix times a vector, summed in place.
kernel void matvec(global const int *m, global const int *v, global int *out, int rows, int cols)
{
    for (int i = 0; i < rows; i++) {
        out[i] = 0;
        for (int j = 0; j < cols; j++)
            out[i] += m[i * cols + j] * v[j];
    }
}
