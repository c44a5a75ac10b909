// One work-item enters the pipeline in each cycle.
//
//   clhls run examples/vector_add.cl --global 1024 a=range:1024 b=ones:1024 sum=zeros:1024

__kernel void vector_add(__global const int *restrict a, __global const int *restrict b,
                         __global int *restrict sum)
{
    size_t i = get_global_id(0);
    sum[i] = a[i] + b[i];
}
