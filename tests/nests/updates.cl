kernel void heap_sort(global int *restrict a, int n) {
    for (int top = n / 2 - 1, end = n; end > 1;) {
        int at = max(top, 0), value = a[top >= 0 ? top : end - 1];
        if (top-- < 0)
            a[--end] = a[0];
        for (int child = 2 * at + 1; child < end; at = child, child = 2 * at + 1) {
            child += child + 1 < end && a[child + 1] > a[child];
            if (a[child] <= value)
                break;
            a[at] = a[child];
        }
        a[at] = value;
    }
}

kernel void insertion_sort(global int *restrict a, int n) {
    for (int i = 1; i < n; i++) {
        int value = a[i], j = i;
        for (; j > 0 && a[j - 1] > value; j--)
            a[j] = a[j - 1];
        a[j] = value;
    }
}

kernel void knapsack(global int *restrict best, global const int *restrict items, int n, int room) {
    for (int i = 0; i < n; i++)
        for (int c = room; c >= items[i]; c--)
            best[c] = max(best[c], best[c - items[i]] + items[n + i]);
}

kernel void unite(global int *restrict parent, global const int *restrict edges, int n) {
    for (int i = 0; i < n; i++) {
        int a = edges[2 * i], b = edges[2 * i + 1];
        while (parent[a] != a)
            a = parent[a] = parent[parent[a]];
        while (parent[b] != b)
            b = parent[b] = parent[parent[b]];
        if (a != b)
            parent[max(a, b)] = min(a, b);
    }
}

kernel void histogram(global int *restrict bins, global const int *restrict keys, int n) {
    for (int i = 0; i < n; i++)
        bins[keys[i]]++;
}

kernel void mixed(global ushort *restrict a, global const int *restrict keys, int n) {
    for (int i = 0; i < n; i++)
        ((global uchar *)a)[keys[i]] = a[keys[i] / 3] * 5 >> 3;
}
