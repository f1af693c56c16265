realign_sources = files(
  'realign.c',
  'shifts.c',
  'staging.c',
)
