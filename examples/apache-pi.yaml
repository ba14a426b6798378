# Estimates pi, for Apache's operator. A failed driver is run again, twice at most.
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: apache-pi
spec:
  runtimeVersions:
    sparkVersion: 4.0.1
  pyFiles: local:///opt/spark/examples/src/main/python/pi.py
  driverArgs: ["100"]
  sparkConf:
    spark.executor.instances: "2"
    spark.kubernetes.container.image: spark:4.0.1
    # The account that the operator's Helm chart creates for jobs.
    spark.kubernetes.authenticate.driver.serviceAccountName: spark
  applicationTolerations:
    restartConfig:
      restartPolicy: OnFailure
      maxRestartAttempts: 2
