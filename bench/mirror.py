"""Mirrors the table `source` with dlt, in its quickest way that also follows deletes: Arrow, CSV and a full replace."""
import sys

import dlt
from dlt.sources.sql_database import sql_table

url, folder = sys.argv[1].replace("postgres://", "postgresql://"), sys.argv[2]
table = sql_table(url.replace("://", "+psycopg2://"), table="source", backend="pyarrow")
pipeline = dlt.pipeline("bench", folder, destination=dlt.destinations.postgres(url), dataset_name="by_dlt")
pipeline.run(table, write_disposition="replace", loader_file_format="csv")
