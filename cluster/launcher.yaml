# An on-demand head and up to 1,024 spot cores on AWS. Set the image, the region and the profile:
#   ray up cluster/launcher.yaml
#   ray exec cluster/launcher.yaml 'raysim run multi-attempt --address auto --out s3://my-bucket/run'
#   ray down cluster/launcher.yaml
cluster_name: raysim
max_workers: 32
idle_timeout_minutes: 1

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: my-registry/raysim:0.1.0
  container_name: raysim
  # The bucket's region.
  run_options: [--env AWS_DEFAULT_REGION=us-west-2, --ulimit nofile=65536:65536]

head_node_type: head
available_node_types:
  head:
    # The driver has the head to itself.
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.xlarge
  spot:
    min_workers: 0
    max_workers: 32
    resources: {CPU: 32}
    node_config:
      InstanceType: c6a.8xlarge
      InstanceMarketOptions:
        MarketType: spot
      # Ray gives the head a role that reaches S3, and the workers none. Name one that can list,
      # read and write the bucket, and that the head's role may pass on.
      IamInstanceProfile:
        Name: raysim-worker

# The image has everything. Ray's default commands would install another Ray over it.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

# `ray up` copies your token to the nodes, and the image makes Ray demand it.
head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --metrics-export-port=8080
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --object-store-memory=104857600
