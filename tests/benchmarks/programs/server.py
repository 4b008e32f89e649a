import itertools

numbers = itertools.count()


class Request:
    def __init__(self, number):
        self.path = f"/orders/{number}"
        self.headers = {"host": "shop.example", "api_key": "not-a-real-key"}
        self.token = None


def serve(count):
    for _ in range(count):
        request = Request(next(numbers))
        request.token = request.headers["api_key"]
        request.reply = {"path": request.path, "status": 200}
