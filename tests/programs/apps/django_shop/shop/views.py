from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.mail import send_mail
from django.db import transaction
from django.db.models import F
from django.http import JsonResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST
from django.views.generic import ListView

from shop import services
from shop.models import Line, Order, Product


class Catalogue(ListView):
    template_name = "catalogue.html"
    paginate_by = 5

    def get_queryset(self):
        products = Product.objects.in_stock()
        if text := self.request.GET.get("q"):
            products = products.filter(name__icontains=text)
        return products

    def get_context_data(self, **arguments):
        context = super().get_context_data(**arguments)
        context["in_cart"] = sum(self.request.cart.values())
        return context


class AddForm(forms.Form):
    quantity = forms.IntegerField(min_value=1)

    def __init__(self, data, product):
        super().__init__(data)
        self.product = product

    def clean_quantity(self):
        quantity = self.cleaned_data["quantity"]
        if quantity > self.product.stock:
            raise forms.ValidationError("Not enough in stock")
        return quantity


class OrderForm(forms.ModelForm):
    class Meta:
        model = Order
        fields = ["country"]


@require_POST
def add(request, sku):
    product = get_object_or_404(Product, sku=sku)
    form = AddForm(request.POST, product)
    if not form.is_valid():
        return JsonResponse(form.errors, status=400)
    request.cart[sku] = request.cart.get(sku, 0) + form.cleaned_data["quantity"]
    messages.success(request, f"Added {product}")
    return redirect("catalogue")


@login_required
@require_POST
def check_out(request):
    form = OrderForm(request.POST, instance=Order(customer=request.user))
    if not form.is_valid() or not request.cart:
        return JsonResponse(form.errors, status=400)
    try:
        with transaction.atomic():
            order = form.save()
            for product in Product.objects.filter(sku__in=request.cart):
                quantity = request.cart[product.sku]
                Line.objects.create(order=order, product=product, quantity=quantity)
                product.stock = F("stock") - quantity
                product.save(update_fields=["stock"])
                product.refresh_from_db()
            amount = services.pay(order)
    except services.Declined as error:
        services.log.warning("declined: %s", error)
        return JsonResponse({"error": str(error)}, status=402)
    request.cart.clear()
    send_mail("Your order", f"You paid {amount}", "shop@example.com", [request.user.email])
    return JsonResponse({"order": order.pk, "paid": amount}, status=201)
