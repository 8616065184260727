from rest_framework import generics, serializers
from rest_framework.renderers import JSONRenderer

from shop.models import Book, Tag


class TagSerializer(serializers.ModelSerializer):
    class Meta:
        model = Tag
        fields = ("name",)


class BookSerializer(serializers.ModelSerializer):
    author = serializers.CharField(source="author.name")
    tags = TagSerializer(many=True)

    class Meta:
        model = Book
        fields = ("title", "author", "tags")


class Books(generics.ListAPIView):
    queryset = Book.objects.all()  # api
    serializer_class = BookSerializer
    renderer_classes = (JSONRenderer,)
