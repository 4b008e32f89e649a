import collections

from django.conf import settings
from django.core.cache import cache
from django.http import JsonResponse


class Throttle:
    def __init__(self, get_response):
        self.get_response = get_response
        self.recent = collections.deque(maxlen=20)

    def __call__(self, request):
        key = f"visits:{request.META['REMOTE_ADDR']}"
        visits = cache.get_or_set(key, 0)
        if visits >= settings.REQUESTS_PER_VISITOR:
            return JsonResponse({"error": "slow down"}, status=429)
        cache.incr(key)
        response = self.get_response(request)
        self.recent.append((request.path, response.status_code))
        response["X-Visits"] = visits + 1
        return response


def attach_cart(get_response):
    def middleware(request):
        request.cart = dict(request.session.get("cart", {}))
        before = dict(request.cart)
        response = get_response(request)
        if request.cart != before:
            request.session["cart"] = request.cart
        return response

    return middleware
