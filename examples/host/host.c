// An ordinary OpenCL host. It loads stages.aocx, and gives each of its two kernels a queue.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/opencl.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 200, MOST_BINARY_BYTES = 1 << 20 };

static cl_int status;

static void check(const char *what)
{
    if (status != CL_SUCCESS) {
        fprintf(stderr, "cannot %s: OpenCL error %d\n", what, status);
        exit(1);
    }
}

static cl_program load(cl_context context, cl_device_id device, const char *path)
{
    static unsigned char binary[MOST_BINARY_BYTES];
    FILE *file = fopen(path, "rb");
    if (!file) {
        perror(path);
        exit(1);
    }
    size_t size = fread(binary, 1, sizeof binary, file);
    fclose(file);
    const unsigned char *start = binary;
    cl_program program = clCreateProgramWithBinary(context, 1, &device, &size, &start, NULL, &status);
    check("load the program");
    status = clBuildProgram(program, 1, &device, "", NULL, NULL);
    check("build the program");
    return program;
}

static cl_event launch(cl_command_queue queue, cl_program program, const char *name, cl_mem buffer)
{
    cl_kernel kernel = clCreateKernel(program, name, &status);
    check("find the kernel");
    cl_int count = COUNT;
    cl_event event;
    clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
    clSetKernelArg(kernel, 1, sizeof count, &count);
    status = clEnqueueTask(queue, kernel, 0, NULL, &event);
    check("launch the kernel");
    clReleaseKernel(kernel);
    return event;
}

int main(int argc, char **argv)
{
    cl_platform_id platform;
    cl_device_id device;
    status = clGetPlatformIDs(1, &platform, NULL);
    check("find a platform");
    status = clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    check("find a device");
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check("make a context");
    cl_program program = load(context, device, argc > 1 ? argv[1] : "stages.aocx");

    cl_int in[COUNT], sums[COUNT];
    for (int i = 0; i < COUNT; i++)
        in[i] = i + 1;
    cl_mem source = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof in, in, &status);
    cl_mem result = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof sums, NULL, &status);
    cl_command_queue first = clCreateCommandQueue(context, device, 0, &status);
    cl_command_queue second = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, &status);
    check("make the buffers and queues");

    launch(first, program, "square", source);
    cl_event last = launch(second, program, "accumulate", result);
    status = clEnqueueReadBuffer(second, result, CL_TRUE, 0, sizeof sums, sums, 0, NULL, NULL);
    check("read the result");

    cl_ulong start, end;
    clGetEventProfilingInfo(last, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
    clGetEventProfilingInfo(last, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    printf("the first %d squares add up to %d, in %lu ns\n", COUNT, sums[COUNT - 1],
           (unsigned long)(end - start));
    return sums[COUNT - 1] != COUNT * (COUNT + 1) * (2 * COUNT + 1) / 6;
}
