"""The charts of the pages, as Altair specifications: data in, a chart out."""
