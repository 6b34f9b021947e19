# An on-demand head and up to 1,024 spot cores on AWS. Make the roles of launcher-roles.yaml, push
# the image to ECR, and set its name and the region below:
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
  image: 123456789012.dkr.ecr.us-west-2.amazonaws.com/raysim:0.1.0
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
      IamInstanceProfile:
        Name: raysim-head
      # EC2 looks up the region's current Ubuntu 24.04.
      ImageId: &ubuntu
        resolve:ssm:/aws/service/canonical/ubuntu/server/24.04/stable/current/amd64/hvm/ebs-gp3/ami-id
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 40}}
  spot:
    min_workers: 0
    max_workers: 32
    resources: {CPU: 32}
    node_config:
      InstanceType: c6a.8xlarge
      InstanceMarketOptions:
        MarketType: spot
      IamInstanceProfile:
        Name: raysim-worker
      ImageId: *ubuntu
      BlockDeviceMappings: *disk

# Docker logs in to ECR with the node's role. For another registry, end with its `docker login`.
initialization_commands:
  - cloud-init status --wait || true
  - sudo apt-get update
  - >-
    sudo DEBIAN_FRONTEND=noninteractive apt-get install --yes --option DPkg::Lock::Timeout=300
    amazon-ecr-credential-helper docker.io rsync
  - sudo usermod --append --groups docker ubuntu
  - >-
    mkdir -p ~/.docker && echo '{"credsStore": "ecr-login"}' > ~/.docker/config.json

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
