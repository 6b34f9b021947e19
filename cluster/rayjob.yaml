# A cluster that grows from no workers, runs one study, and is deleted. Set the image and the bucket:
#   kubectl create secret generic raysim-aws --from-env-file=aws.env
#   kubectl apply --filename cluster/rayjob.yaml
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: raysim
spec:
  entrypoint: raysim run multi-attempt --reps 10000 --out s3://my-bucket/multi-attempt
  # If the head is lost, a new cluster repeats the command, which resumes the run.
  backoffLimit: 3
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 60
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      idleTimeoutSeconds: 60
    headGroupSpec:
      rayStartParams:
        # The driver has the head to itself.
        num-cpus: "0"
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: ray-head
              image: &image my-registry/raysim:0.1.0
              envFrom: &aws
                - secretRef:
                    name: raysim-aws
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: metrics, containerPort: 8080}
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {cpu: "2", memory: 8Gi}
    workerGroupSpecs:
      # These may run on spot nodes: add the nodeSelector and tolerations of that node pool.
      - groupName: workers
        replicas: 0
        minReplicas: 0
        maxReplicas: 125
        rayStartParams:
          object-store-memory: "104857600"
        template:
          spec:
            restartPolicy: Never
            containers:
              - name: ray-worker
                image: *image
                envFrom: *aws
                resources:
                  requests: {cpu: "8", memory: 8Gi}
                  limits: {cpu: "8", memory: 8Gi}
