# Fisher's lady tasting tea: of eight cups, she must pick the four that had the milk first.
data: tea.csv
observed: picked
conditional:
  given: total
statistics:
  hits: sum(picked * milk_first)
