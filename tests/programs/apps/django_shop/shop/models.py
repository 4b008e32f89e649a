from decimal import Decimal
from functools import cached_property

from django.conf import settings
from django.db import models
from django.db.models.signals import post_save
from django.dispatch import receiver

from shop import services


class ProductQuerySet(models.QuerySet):
    def in_stock(self):
        return self.filter(stock__gt=0)


class Product(models.Model):
    sku = models.SlugField(unique=True)
    name = models.CharField(max_length=60)
    price = models.DecimalField(max_digits=8, decimal_places=2)
    stock = models.PositiveIntegerField(default=0)
    details = models.JSONField(default=dict)

    objects = ProductQuerySet.as_manager()

    class Meta:
        ordering = ["sku"]

    def __str__(self):
        return f"{self.name} ({self.sku})"


class Order(models.Model):
    class Status(models.TextChoices):
        OPEN = "open"
        PAID = "paid"
        REFUNDED = "refunded"

    customer = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="orders")
    status = models.CharField(max_length=10, choices=Status, default=Status.OPEN)
    country = models.CharField(max_length=2)
    receipt = models.CharField(max_length=30, blank=True)
    created = models.DateTimeField(auto_now_add=True)

    @cached_property
    def total(self):
        net = Decimal(0)
        for line in self.lines.select_related("product"):
            net += line.product.price * line.quantity
        return services.gross(net, self.country)


class Line(models.Model):
    order = models.ForeignKey(Order, models.CASCADE, related_name="lines")
    product = models.ForeignKey(Product, models.PROTECT)
    quantity = models.PositiveIntegerField()


@receiver(post_save, sender=Order)
def announce(instance, created, **_):
    services.OUTBOX.put({"order": instance.pk, "status": str(instance.status), "new": created})
