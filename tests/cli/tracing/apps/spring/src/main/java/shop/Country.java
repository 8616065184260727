package shop;

import jakarta.persistence.*;

@Entity
public class Country {
    @Id Long id;
    String name;

    public String getName() { return name; }
}
