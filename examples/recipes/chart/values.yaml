image: spark:4.0.1
schedule: "0 2 * * *"
driverAnnotations: {}
