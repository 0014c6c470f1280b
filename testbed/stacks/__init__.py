"""The client and server programs, and the certificates and providers that they load."""
