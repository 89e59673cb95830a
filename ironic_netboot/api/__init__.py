"""HTTP alone: the WSGI application, the middleware and the controllers."""
