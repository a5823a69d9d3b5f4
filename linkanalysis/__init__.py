"""Link analyses, as functions over arrays. Internal to Quadrank."""
