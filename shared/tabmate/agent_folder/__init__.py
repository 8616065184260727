"""A team's copilot as a folder: its manifest and files, and the API that its tools are written against."""
