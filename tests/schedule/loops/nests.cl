// Loop nests. Each kernel takes (in, out, rows, columns).
#define ARGUMENTS __global const int *restrict in, __global int *restrict out, int rows, int columns

__kernel void row_totals(ARGUMENTS)
{
    for (int r = 0; r < rows; r++) {
        int total = r;
        for (int c = 0; c < columns; c++)
            total += in[r * columns + c];
        out[r] = total;
    }
}

__kernel void ragged(ARGUMENTS)
{
    for (int r = 0; r < rows; r++) {
        int total = 0;
        for (int c = 0; c < (in[r] & 3); c++)
            total ^= in[r + c];
        out[r] = total;
    }
}

__kernel void grand_total(ARGUMENTS)
{
    int total = 5, kept = 0;
    for (int r = 0; r < rows; r++)
        for (int c = 0; c < columns; c++) {
            int value = in[r * columns + c];
            total += value;
            if (value & 1)
                out[++kept] = total;
        }
    out[0] = total;
}

__kernel void three_deep(ARGUMENTS)
{
    int total = rows;
    for (int r = 0; r < rows; r++) {
        for (int half_row = 0; half_row < 2 - (r & 3); half_row++)
            for (int c = 0; c < columns; c++)
                total += in[r * columns + c] ^ half_row;
        out[r] = total;
    }
}

__kernel void update_in_place(ARGUMENTS)
{
    for (int r = 0; r < rows; r++)
        for (int c = 0; c < columns; c++)
            out[r * columns + c] += in[c];
}

__kernel void slow_rows(ARGUMENTS)
{
    for (int r = 0; r < rows; r++) {
        uint hash = r;
        for (int c = 0; c < columns; c++)
            hash = (hash * hash + c) * (hash | 1);
        out[r] = hash;
    }
}

__kernel void slow_ragged_rows(ARGUMENTS)
{
    for (int r = 0; r < rows; r++) {
        uint hash = in[r];
        int trips = 0;
        while (hash & 3 && trips < columns) {
            hash = (hash * hash >> 3) * (hash | 1);
            trips++;
        }
        out[r] = hash + trips;
    }
}

__kernel void bins_by_row(ARGUMENTS)
{
    int bins[64];
    for (int b = 0; b < 64; b++)
        bins[b] = 0;
    for (int r = 0; r < rows; r++)
        for (int c = 0; c < columns; c++)
            bins[in[r * columns + c] & 63] += r;
    for (int b = 0; b < 64; b++)
        out[b] = bins[b];
}

__kernel void reverse_rows(ARGUMENTS)
{
    for (int r = 0; r < rows; r++) {
        int row[40];
        for (int c = 0; c < columns; c++)
            row[c] = in[r * columns + c];
        for (int c = 0; c < columns; c++)
            out[r * columns + c] = row[columns - 1 - c];
    }
}

__kernel void wavefront(ARGUMENTS)
{
    for (int r = 1; r < rows; r++)
        for (int c = 1; c < columns; c++) {
            int at = r * columns + c;
            out[at] = max(out[at - 1], out[at - columns]) + in[at];
        }
}

__kernel void search_rows(ARGUMENTS)
{
    for (int r = 0; r < rows; r++) {
        int c = 0;
        for (; c < columns; c++)
            if (in[r * columns + c] > 500)
                break;
        out[r] = c;
        if (c == 0 && r > 4)
            return;
    }
}
