// The best local alignment with affine gaps (Gotoh), a row at a time.
#define LONGEST 1024
kernel void align(global const char *a, global const char *b, global int *result,
                  int rows, int cols, int open, int extend)
{
    int score[LONGEST], gap_above[LONGEST], best = 0;
    for (int j = 0; j < cols; j++)
        score[j] = gap_above[j] = 0;
    for (int i = 0; i < rows; i++) {
        int corner = 0, left = 0, gap_left = 0;
        for (int j = 0; j < cols; j++) {
            gap_left = max(gap_left - extend, left - open);
            gap_above[j] = max(gap_above[j] - extend, score[j] - open);
            int here = corner + (a[i] == b[j] ? 2 : -1);
            here = max(max(here, 0), max(gap_left, gap_above[j]));
            corner = score[j];
            score[j] = left = here;
            best = max(best, here);
        }
    }
    *result = best;
}
