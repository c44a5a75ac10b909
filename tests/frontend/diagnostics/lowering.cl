constant int table[2] = {1, 2};

kernel void forged(global int *out) { out[0] = *(global int *)4096; }
kernel void kept(global int *out) { *(global int *global *)out = out; }
kernel void not_autorun(global int *out) { out[0] = get_compute_id(0); }
kernel void overwrites(int n) { const int fixed[2] = {1, 2}; ((int *)fixed)[n] = 0; }
