# One machine. Set num_processes to its number of GPUs.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 2
# Precision is chosen by dtsa-coref, for the hardware that it finds.
mixed_precision: "no"
