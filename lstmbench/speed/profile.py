"""Inside a worker: where one case's time goes, from `torch.profiler`."""

import time
from pathlib import Path

import torch
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity

from lstmbench.backends.cuda_graph import WARM_UP_CALLS
from lstmbench.results.profile import Operator, Profile
from lstmbench.results.records import Case
from lstmbench.results.statistics import median
from lstmbench.speed import timer
from lstmbench.speed.workload import workload_for

CALLS = 3


def profile(case: Case, device: str, trace: Path) -> Profile:
    workload = workload_for(case, device, 0)
    unprofiled_s = median(timer.time_calls(workload.run, rounds=5, warm_ups=WARM_UP_CALLS))
    activities = [ProfilerActivity.CPU, *[ProfilerActivity.CUDA] * (device == "cuda")]
    with torch.profiler.profile(activities=activities) as profiler:
        began = time.perf_counter()
        for _ in range(CALLS):
            workload.run()
        profiled_s = (time.perf_counter() - began) / CALLS
    profiler.export_chrome_trace(str(trace))
    host, gpu = [], []
    for event in profiler.key_averages():
        if event.device_type == DeviceType.CUDA:
            gpu.append(Operator(event.key, event.count / CALLS, event.self_device_time_total / CALLS / 1e6))
        else:
            host.append(Operator(event.key, event.count / CALLS, event.self_cpu_time_total / CALLS / 1e6))
    return Profile(workload.kernel(), unprofiled_s, profiled_s, host, gpu)
