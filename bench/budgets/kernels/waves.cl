// Two damped waves.
kernel void waves(global const float *time, global float *height)
{
    float t = time[get_global_id(0)];
    height[get_global_id(0)] = exp(-t) * sin(9 * t) + exp(-3 * t) * sin(14 * t);
}
