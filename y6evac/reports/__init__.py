"""Pages and pictures of tables, flights, campaigns and fires."""
