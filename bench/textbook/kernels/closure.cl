kernel void closure(global uchar distance[64][64])
{
    for (int via = 0; via < 64; via++)
        for (int from = 0; from < 64; from++)
            for (int to = 0; to < 64; to++)
                distance[from][to] = min((int)distance[from][to],
                                         distance[from][via] + distance[via][to]);
}
