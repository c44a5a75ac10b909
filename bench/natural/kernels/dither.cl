// Floyd-Steinberg dithering, in place.
kernel void dither(global short *image, int w, int h)
{
    for (int y = 0; y < h - 1; y++)
        for (int x = 1; x < w - 1; x++) {
            int old = image[y * w + x];
            int shown = old < 128 ? 0 : 255;
            int error = old - shown;
            image[y * w + x] = shown;
            image[y * w + x + 1] += error * 7 >> 4;
            image[(y + 1) * w + x - 1] += error * 3 >> 4;
            image[(y + 1) * w + x] += error * 5 >> 4;
            image[(y + 1) * w + x + 1] += error >> 4;
        }
}
