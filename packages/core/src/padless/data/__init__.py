"""From a user's file to examples, and from predictions back to a file.

formats/     bytes to a `Table` of cells: encodings, dialects, headers
sources/     what a path, a name or an object holds: one table, or a table for each split
annotations/ the layouts of Label Studio, doccano, Prodigy and chat rows
columns/     which columns are the text and the label
labels/      label cells to a task and targets
entities/    tags and offsets to the entities of each text
label_names  the list of labels that `--labels` gives
label_sheet  the columns that `label` adds to a sheet
rows         a table's cells by column, and the rows that hold no data
reading      a table to `Examples`
split_columns a table to its splits, where a column marks them
splits/      the entry points for training and evaluating
predicting/  the entry points for predicting
"""
