"""Pull requests and issues, through `gh`."""
