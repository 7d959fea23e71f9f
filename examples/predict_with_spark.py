"""Label a Parquet table on a Spark cluster, with any Padless model that gives a text one label.

    spark-submit examples/predict_with_spark.py MODEL TABLE OUT [--text-column text]

Every executor needs Padless, and MODEL at the same path. An export made with `--int8` is the
fastest on a CPU, and needs only `padless[onnx]`. Spark gives each task one thread.
"""

import argparse
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql.types import StructType


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("model", type=lambda path: Path(path).resolve())
    parser.add_argument("table")
    parser.add_argument("out")
    parser.add_argument("--text-column", default="text")
    options = parser.parse_args()

    def label(batches):
        import padless

        model = padless.load(options.model)  # once for each partition
        for batch in batches:
            found = model.predict(batch[options.text_column].fillna("").tolist())
            yield batch.assign(
                prediction=[one.prediction for one in found],
                confidence=[one.confidence for one in found],
            )

    spark = SparkSession.builder.appName("padless").getOrCreate()
    table = spark.read.parquet(options.table)
    schema = StructType([*table.schema]).add("prediction", "string").add("confidence", "double")
    table.mapInPandas(label, schema).write.parquet(options.out)


if __name__ == "__main__":
    main()
