channel int numbers;

kernel void built_ins(global int *out, global short *narrow, read_only pipe int in, int n)
{
    int private_count = 0;
    int2 pair = 0;
    atomic_inc(&private_count);
    atomic_add(narrow, 1);
    out[0] = min(pair, (int4)(0)).x;
    out[1] = clz(1.0f);
    out[2] = get_global_id();
    out[3] = read_channel_intel(n);
    out[4] = numbers;
    write_pipe(in, &n);
    out[5] = get_compute_id(n);
    printf("%d %d\n", n);
    printf("%y", n);
    printf("%v4d", pair);
    out[6] = __pipelined_load(&private_count);
    out[7] = work_group_reduce_add(n);
}
