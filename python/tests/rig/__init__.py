"""What the tests run against: a sandbox, a gateway and an Airflow, all on loopback."""
