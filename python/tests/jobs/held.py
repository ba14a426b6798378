"""A PySpark job that works out a sum, and then holds until the file that it is given says `succeed` or `fail`."""

import sys
import time
from pathlib import Path

from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
print(
    f"The sum for {spark.conf.get('spark.test.team')} is {spark.sparkContext.range(100, numSlices=1).sum()}", flush=True
)

order = Path(sys.argv[1])
while not order.exists():
    time.sleep(0.1)
if order.read_text() == "fail":
    raise RuntimeError("told to fail")
spark.stop()
