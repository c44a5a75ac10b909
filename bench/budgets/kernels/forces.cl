// The pull of every body on each.
kernel void forces(global const float4 *bodies, global float4 *pulls, int count)
{
    float4 own = bodies[get_global_id(0)], pull = 0;
    for (int k = 0; k < count; k++) {
        float4 gap = bodies[k] - own;
        float squared = gap.x * gap.x + gap.y * gap.y + gap.z * gap.z + 0.01f;
        pull.xyz += gap.xyz * (bodies[k].w / (squared * sqrt(squared)));
    }
    pulls[get_global_id(0)] = pull;
}
