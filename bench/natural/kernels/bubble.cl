// Some passes of a bubble sort.
kernel void bubble(global int *a, int n, int passes)
{
    for (int pass = 0; pass < passes; pass++)
        for (int j = 0; j < n - 1 - pass; j++)
            if (a[j] > a[j + 1]) {
                int held = a[j];
                a[j] = a[j + 1];
                a[j + 1] = held;
            }
}
