// Horner's rule, for a polynomial of degree 12.
constant float terms[] = {0.9f, -1.3f, 2.7f, 0.3f, -1.9f, 0.7f, 1.1f, -0.6f, 2.3f, -0.2f, 1.7f, 0.4f, -1.4f};

kernel void polynomial(global const float *x, global float *y)
{
    float value = terms[0];
    for (int k = 1; k < 13; k++)
        value = value * x[get_global_id(0)] + terms[k];
    y[get_global_id(0)] = value;
}
