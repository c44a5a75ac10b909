// What two sorted lists have in common.
kernel void intersect(global const int *a, global const int *b, global int *out, int na, int nb)
{
    int i = 0, j = 0, found = 0;
    while (i < na && j < nb) {
        if (a[i] < b[j])
            i++;
        else if (a[i] > b[j])
            j++;
        else
            out[found++] = a[i++], j++;
    }
}
