"""A table on disk becomes checked records. `reading` runs these steps, each once and in this order:

bytes, cells   table_file, with delimited or workbook, gives a Sheet whose columns mean nothing yet
roles          roles, expressions and indices say which column is what
rows           extra_rows drops what is no record, values reads the rest, and repeats and outliers judge it
records        joining makes one stock of several tables, and sequence sorts rows into trips and steps
"""
