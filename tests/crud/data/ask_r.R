# Fills in dplyr's rows (null for an error) for each filter in edge_cases.jsonl. Run it in this folder:
#   TZ=UTC LANG=C.UTF-8 Rscript ask_r.R
suppressMessages(for (name in c("dplyr", "tidyr", "stringr", "lubridate")) library(name, character.only = TRUE))

read_table <- function(name) {
  code <- paste(
    "import json, sqlite3, sys; db = sqlite3.connect(':memory:'); db.row_factory = sqlite3.Row",
    "db.executescript(open(sys.argv[1] + '.sql').read())",
    "print(json.dumps([dict(row) for row in db.execute('select * from ' + sys.argv[1])]))",
    sep = "; "
  )
  jsonlite::fromJSON(system2("python3", c("-c", shQuote(code), name), stdout = TRUE))
}
tables <- list(
  people = read_table("people"),
  events = mutate(read_table("events"), day = as.Date(day), at = ymd_hms(at), paid = as.logical(paid))
)

answer <- function(line) {
  case <- jsonlite::fromJSON(line)
  rows <- tables[[case$table]]
  code <- paste0("filter(rows, ", case$filter, "\n)$id")
  ids <- tryCatch(I(suppressWarnings(eval(parse(text = code)))), error = function(error) NA)
  jsonlite::toJSON(list(table = case$table, filter = case$filter, dplyr = ids), auto_unbox = TRUE)
}
writeLines(vapply(readLines("edge_cases.jsonl"), answer, ""), "edge_cases.jsonl")
