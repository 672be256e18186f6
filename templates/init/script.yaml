# Check this with 'trawl plan THIS_FILE', and run it with 'trawl run THIS_FILE'.
name: {}

workload:
  # Its directives give the account, the starting GPU type and resources, and the real job's time limit.
  {}

# Without this line it runs on the cluster that you submit it on, or on this machine if there is none.
# clusters: [site.yaml]

# These win over the script's directives.
# resources: {{cpus: 8, mem: 32G}}

# With no 'stages' it runs the standard protocol, which 'trawl plan' prints for you to paste here and change.
